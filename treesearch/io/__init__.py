"""Reading tables from files: ARFF, delimited text, C4.5, KEEL, Parquet and xlsx."""
