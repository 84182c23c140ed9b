"""What rules say of a call. This package uses no database and no clock."""
