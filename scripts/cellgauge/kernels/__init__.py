"""Arrays in, arrays out: distances, rank sums, graphs and Leiden, and their GPU forms."""
