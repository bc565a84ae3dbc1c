# Prints glmnet's best time on the arrays in a folder: glmnet.R FOLDER FAMILY L1_RATIO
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
settings <- list(family = given[2], alpha = as.numeric(given[3]), lambda = path, standardize = FALSE)
if (length(path) > 1) settings$foldid <- rep_len(1:5, length(y))
fit <- if (length(path) > 1) "cv.glmnet" else "glmnet"
times <- c()
while (length(times) < 7 && sum(times) < 3) {
  times <- c(times, system.time(do.call(fit, c(list(quote(x), quote(y)), settings)))[["elapsed"]])
}
cat(median(times))
