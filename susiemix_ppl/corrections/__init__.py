"""Where the data break the model's assumptions: moments in, weaker moments and a record out."""
