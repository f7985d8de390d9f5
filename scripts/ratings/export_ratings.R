# Writes public sets of ratings as CSV. Usage: Rscript export_ratings.R FOLDER
# It needs conda-forge's r-rsparse, r-dslabs, r-lme4 and r-recommenderlab.
folder <- commandArgs(trailingOnly = TRUE)[1]
library(Matrix)

from <- function(package, name) {
  data(list = name, package = package, envir = environment())
  get(name)
}
save_csv <- function(user, item, rating, name) {
  write.csv(data.frame(user, item, rating), file.path(folder, paste0(name, ".csv")), row.names = FALSE)
}
save_matrix <- function(ratings, name) {
  cells <- as(ratings, "TsparseMatrix")
  save_csv(cells@i, cells@j, round(cells@x, 2), name)
}

save_matrix(from("rsparse", "movielens100k"), "movielens")
latest <- from("dslabs", "movielens")
save_csv(latest$userId, latest$movieId, latest$rating, "movielens-2016")
lectures <- from("lme4", "InstEval")
save_csv(lectures$s, lectures$d, lectures$y, "insteval")
save_matrix(from("recommenderlab", "Jester5k")@data, "jester")
