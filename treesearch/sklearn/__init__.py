"""scikit-learn estimators, and the way back to stock ones."""
