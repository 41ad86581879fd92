"""What any program needs: errors, ids, times, files, text, locks and processes."""
