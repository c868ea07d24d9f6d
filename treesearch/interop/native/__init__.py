"""Writing an ensemble as a stock model of XGBoost, LightGBM or scikit-learn."""
