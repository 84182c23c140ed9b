"""Which facts each recall gave to an agent."""
