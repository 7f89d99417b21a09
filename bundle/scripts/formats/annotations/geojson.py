"""GeoJSON in pixels from the photo's top left corner, with y downwards, as QuPath has it."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .class_names import LEVELS
from .drawing import Drawing
from .exported_mask import Files, Tracing, from_corner, is_sealed, json_file
from .shapes import Figure, Mark, Outline

PHOTO_KEYS = ("image", "file_name", "filename", "photo")


def features_of(content: Any) -> list[Any] | None:
    if isinstance(content, list):  # QuPath can leave the collection out.
        are_features = all(isinstance(item, dict) and item.get("type") == "Feature" for item in content)
        return content if content and are_features else None
    kind = content.get("type") if isinstance(content, dict) else None
    if kind == "FeatureCollection":
        return list(content["features"])
    if kind == "Feature":
        return [content]
    return [{"geometry": content}] if kind in ("Polygon", "MultiPolygon", "GeometryCollection") else None


def read(content: Any, path: Path) -> list[Drawing] | None:
    features = features_of(content)
    if features is None:
        return [Drawing(path, path.stem, None, ())] if content == [] and path.suffix.lower() == ".geojson" else None
    shared = (content.get("properties") if isinstance(content, dict) else None) or {}
    photos: dict[str, tuple[dict[str, Any], list[Figure]]] = {}
    outlines: defaultdict[str, list[Any]] = defaultdict(list)
    for feature in features or [{}]:
        properties = shared | (feature.get("properties") or {})
        photo = next((properties[key] for key in PHOTO_KEYS if properties.get(key)), path.stem)
        kind = properties.get("classification") or properties.get("label") or properties.get("class") or ""
        label = LEVELS.join(kind.get("names") or [kind.get("name", "")]) if isinstance(kind, dict) else str(kind)
        geometry = feature.get("geometry") or {}
        _, figures = photos.setdefault(str(photo), (properties, []))
        figures += figures_of(geometry, label)
        if geometry.get("coordinates"):
            outlines[str(photo)].append(geometry["coordinates"])
    return [
        Drawing.of(
            path,
            photo,
            properties.get("image_height"),
            properties.get("image_width"),
            figures,
            predicted=is_sealed(properties, outlines[photo]),
        )
        for photo, (properties, figures) in photos.items()
    ]


def figures_of(geometry: dict[str, Any] | None, label: str) -> Iterator[Figure]:
    if not geometry:
        return
    kind, coordinates = geometry["type"], geometry.get("coordinates") or []
    for member in geometry.get("geometries", []):
        yield from figures_of(member, label)
    for part in filter(None, coordinates if kind.startswith("Multi") else [coordinates]):
        if kind.endswith("Polygon"):
            yield Outline.of(label, [[point[:2] for point in ring] for ring in part])
        else:
            yield Mark.of(label, "line or point", np.atleast_2d(part)[:, :2])


def features_for(tracing: Tracing) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """What to say of the photo, and a feature for each outline."""
    # The standard wants closed rings, the outer one anticlockwise when y runs upwards.
    polygons = [[[*ring[::-1].tolist(), ring[-1].tolist()] for ring in from_corner(part)] for part in tracing.parts]
    about = {"image": tracing.photo, "image_width": tracing.shape[1], "image_height": tracing.shape[0]}
    about |= tracing.marks(polygons)
    properties = about | {"objectType": "annotation", "classification": {"name": tracing.label}}
    return about, [feature_of(rings, properties) for rings in polygons]


def feature_of(rings: list[Any], properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": rings}, "properties": properties}


def file(tracings: list[Tracing]) -> bytes:
    features = []
    for about, own in map(features_for, tracings):
        features += own or [feature_of([], about)]
    return json_file({"type": "FeatureCollection", "features": features})


def folder(tracings: list[Tracing]) -> Files:
    for tracing in tracings:
        about, features = features_for(tracing)
        yield (
            f"{tracing.stem}.geojson",
            json_file({"type": "FeatureCollection", "properties": about, "features": features}),
        )
