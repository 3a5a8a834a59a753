"""What every stage uses: errors, arrays, labels, settings, cached stages and the estimator."""
