# Rscript spatest.R IN OUT COVARIATES. IN has a row for each person: the trait, so many covariates,
# and the genotypes. OUT gets each variant's p.
arguments <- commandArgs(trailingOnly = TRUE)
people <- as.matrix(read.table(arguments[1]))
covariates <- 1 + seq_len(as.integer(arguments[3]))
tests <- SPAtest::ScoreTest_SPA(
  t(people[, -c(1, covariates)]), people[, 1], people[, covariates, drop = FALSE],
  method = "SPA", minmac = 1
)
write(tests$p.value, arguments[2], ncolumns = 1)
