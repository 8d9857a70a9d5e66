"""From users' files to the data of a locus, in the same way for one locus and for a study."""
