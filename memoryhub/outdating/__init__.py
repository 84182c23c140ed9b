"""Finding the facts that later ones have probably outdated, and settling those pairs."""
