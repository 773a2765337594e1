"""From records of recordings to what a paper needs: a table, agreement, figures and a methods paragraph."""
