"""Files in, a folder of results out: for one locus, a GWAS, a QTL study or a colocalisation."""
