"""From results to one HTML page, tables, and DVC's metrics and plots. No torch in here."""
