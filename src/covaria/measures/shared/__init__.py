"""What several measures build on."""
