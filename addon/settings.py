"""The backend's settings as Blender properties, made from their one declaration."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import bpy

from platelock.contract.settings import DECLARATIONS
from platelock.contract.settings.declare import Declaration, Value

PATH_OPTIONS = {"PATH_SUPPORTS_BLEND_RELATIVE"} if bpy.app.version >= (4, 5) else set()

_UNITS = {"_m_s": " (m/s)", "_mm": " (mm)", "_px": " (px)", "_m": " (m)"}


def property_name(key: str) -> str:
    return key.replace(".", "_")


def given(settings: Any) -> dict[str, Value]:
    """What the user has set, by key. The rest is left to the backend, whose defaults follow the quality."""
    values = {}
    for key, declaration in DECLARATIONS.items():
        if settings.is_property_set(property_name(key)):
            value = getattr(settings, property_name(key))
            if isinstance(value, float):
                value = float(f"{value:.7g}")  # as typed: single precision can land just past a limit
            values[key] = bpy.path.abspath(value) if declaration.is_path and value else value
    return values


def assign(settings: Any, values: Mapping[str, Value]) -> None:
    for key, value in values.items():
        setattr(settings, property_name(key), value)


def _property(key: str, declaration: Declaration) -> Any:
    label = key.rpartition(".")[2]
    unit = next((suffix for suffix in _UNITS if label.endswith(suffix)), "")
    label = label.removesuffix(unit).replace("_", " ").title() + _UNITS.get(unit, "")
    by_quality = {"Draft": declaration.draft, "Final": declaration.final}
    others = "".join(f" {name} quality uses {value}." for name, value in by_quality.items() if value is not None)
    common = {"name": label, "description": (declaration.help + others).rstrip("."), "default": declaration.default}
    if declaration.choices:
        items = [(choice, choice.replace("_", " ").title(), "") for choice in declaration.choices]
        return bpy.props.EnumProperty(items=items, options=set(), **common)
    if declaration.is_path:
        subtype = "DIR_PATH" if key.startswith("inputs.") else "FILE_PATH"
        return bpy.props.StringProperty(subtype=subtype, options=PATH_OPTIONS, **common)
    kind = type(declaration.default)
    if declaration.limits:
        common |= {"min": kind(declaration.limits[0]), "max": kind(declaration.limits[1])}
    if kind is float:  # enough decimals to show the default
        common["precision"] = max(2, len(f"{declaration.default:f}".rstrip("0").partition(".")[2]))
    props = bpy.props
    make = {bool: props.BoolProperty, int: props.IntProperty, float: props.FloatProperty, str: props.StringProperty}
    return make[kind](options=set(), **common)


PlatelockSettings = type(
    "PlatelockSettings",
    (bpy.types.PropertyGroup,),
    {"__annotations__": {property_name(key): _property(key, entry) for key, entry in DECLARATIONS.items()}},
)
