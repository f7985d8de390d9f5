# Writes public tables as CSV, exactly as R would for anyone. Usage: Rscript export_tables.R FOLDER
# It needs conda-forge's r-arules, r-mlr3, r-ggplot2, r-palmerpenguins and r-modeldata.
folder <- commandArgs(trailingOnly = TRUE)[1]

from <- function(package, name) get(data(list = name, package = package, envir = environment())[1])
save_csv <- function(table, name) write.csv(table, file.path(folder, paste0(name, ".csv")), row.names = FALSE)

save_csv(subset(from("arules", "AdultUCI"), !is.na(income)), "adult")
save_csv(mlr3::tsk("california_housing")$data(), "california")
save_csv(from("ggplot2", "diamonds"), "diamonds")
save_csv(from("palmerpenguins", "penguins"), "penguins")
for (name in c("Sacramento", "concrete", "ames", "credit_data", "mlc_churn")) {
  save_csv(from("modeldata", name), name)
}
