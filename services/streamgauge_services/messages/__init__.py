"""What the records on each topic look like. docs/messages.md is the reference."""
