"""What predictions are judged by, and how probabilities become labels."""
