"""Write tables and summaries, whole or not at all."""
