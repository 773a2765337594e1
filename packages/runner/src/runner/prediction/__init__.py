"""Labels and events for a user's own videos."""
