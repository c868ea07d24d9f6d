"""scikit-learn trees and estimators, and SQL."""
