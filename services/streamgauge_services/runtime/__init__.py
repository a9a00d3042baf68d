"""Transactions, recovery and rebalances for every service, on Kafka or SQLite."""
