"""Reading the models of XGBoost, LightGBM and scikit-learn as ensembles."""
