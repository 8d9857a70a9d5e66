"""What the engines return, labelled: result types, credible sets, comparison and storage."""
