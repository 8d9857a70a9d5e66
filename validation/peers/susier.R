# Reads lines of FOLDER MODE..., fits the arrays in that folder, and writes answers.json there.
suppressMessages({
  library(susieR)
  library(Matrix)
  loadNamespace("Rfast")
}) -> loaded

answer <- function(mode, d) {
  if (!is.null(d[["X"]])) {
    method <- susie
    data <- list(X = matrix(d$X, length(d$y)), y = d$y)
  } else if (!is.null(d[["XtX"]])) {
    method <- susie_ss
    data <- list(XtX = matrix(d$XtX, length(d$Xty)), Xty = d$Xty, yty = d$yty, n = d$n)
  } else {
    method <- susie_rss
    data <- list(R = matrix(d$R, length(d$z)), z = d$z, n = d$n)
  }
  options <- switch(mode,
    plain = list(),
    inf = list(unmappable_effects = "inf"),
    ash = list(unmappable_effects = "ash"),
    finite = list(R_finite = d[["B"]]),
    eb = list(R_finite = d[["B"]], R_mismatch = "eb")
  )
  started <- Sys.time()
  fit <- try(suppressWarnings(suppressMessages(do.call(method, c(data, options)))), silent = TRUE)
  seconds <- as.numeric(Sys.time() - started, units = "secs")
  if (inherits(fit, "try-error")) {
    return(list(pip = numeric(ncol(data[[1]])), sets = list(), seconds = -1))
  }
  sets <- unname(lapply(fit$sets$cs, function(members) I(members - 1)))
  list(pip = I(unname(fit$pip)), sets = sets, seconds = seconds)
}

requests <- file("stdin", "r")
while (length(line <- readLines(requests, 1))) {
  words <- strsplit(line, "\t")[[1]]
  files <- list.files(words[1], full.names = TRUE)
  d <- setNames(lapply(files, function(f) readBin(f, "double", file.size(f) / 8)), basename(files))
  answers <- sapply(words[-1], answer, d, simplify = FALSE)
  jsonlite::write_json(answers, file.path(words[1], "answers.json"), auto_unbox = TRUE, digits = NA)
  cat("done\n")
  flush(stdout())
}
