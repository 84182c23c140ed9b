"""What waits for a person, and in which order. The pages and REST both list it from here."""
