"""What a scikit-learn user would get from a table: an MLP, and boosted trees."""
import time
import warnings
from pathlib import Path

import pandas as pd
from sklearn import base, compose, ensemble, impute, metrics, neural_network, pipeline, preprocessing

# Below this, scikit-learn's early stopping gives up before the MLP has learned.
ROWS_FOR_EARLY_STOPPING = 2000


def make_model(name: str, regress: bool, rows: int) -> base.BaseEstimator:
    if name == "trees":
        trees = ensemble.HistGradientBoostingRegressor if regress else ensemble.HistGradientBoostingClassifier
        return trees(random_state=1)
    settings = {"hidden_layer_sizes": (128, 128), "early_stopping": rows > ROWS_FOR_EARLY_STOPPING, "random_state": 1}
    if not regress:
        return neural_network.MLPClassifier(**settings)
    mlp = neural_network.MLPRegressor(**settings)
    return compose.TransformedTargetRegressor(mlp, transformer=preprocessing.StandardScaler())


def score(name: str, train: Path, test: Path, label: str, regress: bool) -> tuple[float, float]:
    """Return the RMSE or the accuracy, and the seconds from reading the files to that score."""
    warnings.simplefilter("ignore")
    started = time.perf_counter()
    x, x_test = (pd.read_csv(path, na_values="?") for path in (train, test))
    y, y_test = x.pop(label), x_test.pop(label)
    if not regress:
        codes = preprocessing.LabelEncoder().fit(pd.concat([y, y_test]))
        y, y_test = codes.transform(y), codes.transform(y_test)
    numbers = pipeline.make_pipeline(impute.SimpleImputer(add_indicator=True), preprocessing.StandardScaler())
    prepare = compose.make_column_transformer(
        (numbers, compose.make_column_selector(dtype_include="number")),
        remainder=preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False))
    model = pipeline.make_pipeline(prepare, make_model(name, regress, len(x))).fit(x, y)
    metric = metrics.root_mean_squared_error if regress else metrics.accuracy_score
    return float(metric(y_test, model.predict(x_test))), time.perf_counter() - started
