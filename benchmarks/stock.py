"""The peer: the pipeline that a careful user would write with scikit-image, mahotas and scikit-learn.

Square roots of uniform LBP histograms at radii 1, 3 and 5, Haralick's 13 features, and each channel's
quantiles and deviation; standardised; an RBF SVM tuned by grouped 3-fold cross-validation; a temperature;
the least expected cost. `uvicorn --factory benchmarks.stock:application` serves the file $STOCK_MODEL.
"""

import io
import os

import joblib
import mahotas
import numpy as np
from fastapi import FastAPI, UploadFile
from PIL import Image
from skimage.feature import local_binary_pattern
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV, StratifiedGroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC


def features(content):
    image = Image.open(io.BytesIO(content))
    gray, channels = np.asarray(image.convert("L")), np.atleast_3d(np.asarray(image))
    codes = (local_binary_pattern(gray, 8, radius, "nri_uniform").astype(int) for radius in (1, 3, 5))
    values = channels.reshape(-1, channels.shape[2])
    return np.concatenate(
        [
            *(np.sqrt(np.bincount(each.ravel(), minlength=59) / each.size) for each in codes),
            mahotas.features.haralick(gray).mean(axis=0),
            np.quantile(values, [0.1, 0.5, 0.9], axis=0).ravel(),
            values.std(axis=0),
        ]
    )


def train(contents, labels, groups, cores):
    rows = np.array(joblib.Parallel(cores)(joblib.delayed(features)(content) for content in contents))
    folds = list(StratifiedGroupKFold(3, shuffle=True, random_state=0).split(rows, labels, groups))
    grid = {"svc__C": [1, 10, 100], "svc__gamma": [1 / rows.shape[1], 0.2 / rows.shape[1]]}
    search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid, cv=folds, n_jobs=cores, refit=False)
    best = search.estimator.set_params(**search.fit(rows, labels).best_params_)
    calibrated = CalibratedClassifierCV(best, method="temperature", cv=folds, n_jobs=cores, ensemble=False)
    return calibrated.fit(rows, labels)


def application():
    classifier, classes, costs = joblib.load(os.environ["STOCK_MODEL"])
    app = FastAPI()

    @app.post("/predict")
    def predict(file: list[UploadFile]):
        probabilities = classifier.predict_proba([features(each.file.read()) for each in file])
        return [
            {
                "label": classes[(row @ costs).argmin()],
                "probabilities": dict(zip(classes, row.tolist(), strict=True)),
            }
            for row in probabilities
        ]

    @app.post("/bare")
    async def bare(file: UploadFile):
        return {"bytes": len(await file.read())}

    return app
