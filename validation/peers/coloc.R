# Rscript coloc.R IN OUT, both JSON. IN is a list of cases. One for coloc.bf_bf has two traits, each
# a matrix `lbf` with its `variants`. One for coloc.susie has R and the z of several traits.
suppressMessages({
  library(coloc)
  library(susieR)
})

bayes_factors <- function(trait) {
  cbind(`colnames<-`(trait$lbf, trait$variants), null = 0)
}

answer <- function(case) {
  if (!is.null(case$first)) {
    traits <- lapply(list(case$first, case$second), bayes_factors)
    return(do.call(coloc.bf_bf, c(traits, case$prior))$summary)
  }
  R <- matrix(readBin(case$R, "double", ncol(case$z)^2), ncol(case$z))
  fits <- apply(case$z, 1, simplify = FALSE, function(z) {
    fit <- susie_rss(z = z, R = R, n = case$n)
    colnames(fit$lbf_variable) <- seq_along(z) - 1
    fit
  })
  data.table::rbindlist(fill = TRUE, combn(length(fits), 2, simplify = FALSE, function(k) {
    pairs <- coloc.susie(fits[[k[1]]], fits[[k[2]]])$summary
    if (!is.null(pairs)) cbind(pairs, first = k[1] - 1, second = k[2] - 1)
  }))
}

paths <- commandArgs(trailingOnly = TRUE)
cases <- jsonlite::read_json(paths[1], simplifyVector = TRUE, simplifyDataFrame = FALSE)
answers <- lapply(cases, function(case) suppressWarnings(suppressMessages(answer(case))))
jsonlite::write_json(answers, paths[2], digits = NA, null = "list")
