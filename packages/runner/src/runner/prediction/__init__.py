"""Labels for a user's own videos."""
