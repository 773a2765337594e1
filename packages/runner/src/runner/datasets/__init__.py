"""From a user's folders and lists to labelled clips, their splits and their frames. No torch in here."""
