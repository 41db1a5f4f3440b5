"""Leaderboards, figures and the HTML page."""
