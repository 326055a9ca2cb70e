"""What every other package needs: errors, contexts, dtypes, modes, symbolic sizes and naming."""
