# Prints glmnet's times on the arrays in a folder: glmnet.R FOLDER FAMILY L1_RATIO SECONDS
suppressPackageStartupMessages(library(glmnet))
given <- commandArgs(trailingOnly = TRUE)
numbers <- function(name) {
  file <- file.path(given[1], name)
  readBin(file, "double", file.size(file) / 8)
}
y <- numbers("y")
path <- numbers("path")
x <- matrix(numbers("x"), length(y))
for (code in asplit(matrix(numbers("codes"), length(y)), 2)) {
  x <- cbind(x, Matrix::sparseMatrix(i = seq_along(y), j = as.vector(code) + 1, x = 1))
}
tweedie <- quasi(link = "log", variance = list(
  name = "mu^1.5",
  varfun = function(mu) mu * sqrt(mu),
  validmu = function(mu) all(mu > 0),
  dev.resids = function(y, mu, wt) 4 * wt * (sqrt(y) - sqrt(mu))^2 / sqrt(mu),
  initialize = expression({
    n <- rep.int(1, nobs)
    mustart <- y + 0.1 * (y == 0)
  })
))
scored_by <- list(poisson = poisson(), gamma = Gamma("log"), tweedie = tweedie, trials = binomial())
scored_by <- scored_by[[given[2]]]
# A family that is given by name has glmnet's faster code.
family <- switch(given[2], gamma = , tweedie = scored_by, trials = "binomial", given[2])
trials <- if (given[2] == "trials") numbers("trials") else rep(1, length(y))
target <- if (given[2] == "trials") cbind(trials - y, y) else y
fold <- rep_len(1:5, length(y))
fit <- function(x, y, using = glmnet, ...) {
  using(x, y, family = family, alpha = as.numeric(given[3]), lambda = path, standardize = FALSE, ...)
}

# Fold 0 is the refit. cv.glmnet would need one more package to use every core.
fold_deviance <- function(k) {
  if (k == 0) return(fit(x, target)$dev.ratio)
  held <- fold == k
  model <- fit(x[!held, ], if (is.matrix(target)) target[!held, ] else target[!held])
  means <- predict(model, x[held, ], type = "response")
  apply(means, 2, function(mu) sum(scored_by$dev.resids((y / trials)[held], mu, trials[held])))
}
run <- function() {
  if (length(path) == 1) return(fit(x, target))
  if (is.null(scored_by)) return(fit(x, target, cv.glmnet, foldid = fold))
  found <- parallel::mclapply(0:5, fold_deviance, mc.cores = parallel::detectCores())
  stopifnot(all(sapply(found, is.numeric)))
}

cat("ready\n")
times <- c()
while (!length(times) || (length(times) < 7 && sum(times) < as.numeric(given[4]))) {
  times <- c(system.time(run())[["elapsed"]], times)
  cat(times[1], "\n")
}
