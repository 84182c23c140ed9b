"""Errors, ids, limits, paging and transactions: what every Django package here builds on."""
