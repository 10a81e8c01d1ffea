"""pgmpy and scikit-learn, in and out. This is the only package that imports them."""
