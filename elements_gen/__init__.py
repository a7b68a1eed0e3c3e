"""Images whose concepts are known exactly: scenarios, scenes, pixels, label errors, dataset folders and the Hub."""

from .added_labels import write_added_labels
from .colors import is_dark
from .counterfactuals import every_change
from .documents import Document, first_problem, read_document, yaml_text
from .domains import Domain, Name
from .errors import ElementsError, SettingError, suggestion
from .files import atomically, checksum, claimed, is_desktop_litter, write_text
from .folder import Dataset
from .generation import generate
from .hub import DataSource, hub_call, open_dataset, publish
from .json_schema import json_schema
from .label_errors import LabelSet
from .loading import ScenarioSource, builtin_scenarios, load_scenario
from .nuisances import NUISANCES
from .photos import as_seen, list_images, open_image
from .preview import contact_sheet, sample_rows
from .rendering import RENDERER_VERSION, Painting, render
from .scenario import Scenario
from .scenes import Scenes
from .schema import Strict, Word
from .stream import SceneDataset
from .streams import Stream
from .tables.arrays import array_grid, read_numpy_file
from .tables.grid import Column, Grid
from .tables.keys import find_keys
from .tables.limits import MAX_COLUMNS, unpacked_size
from .tables.names import loose_name, match_names, plain_name
from .tables.reading import check_table_file, frame_grid, read_grid
from .vocabulary import GROUPS, Vocabulary
from .workers import executor, progress

__all__ = [
    "GROUPS",
    "MAX_COLUMNS",
    "NUISANCES",
    "RENDERER_VERSION",
    "Column",
    "DataSource",
    "Dataset",
    "Document",
    "Domain",
    "ElementsError",
    "Grid",
    "LabelSet",
    "Name",
    "Painting",
    "Scenario",
    "ScenarioSource",
    "SceneDataset",
    "Scenes",
    "SettingError",
    "Stream",
    "Strict",
    "Vocabulary",
    "Word",
    "array_grid",
    "as_seen",
    "atomically",
    "builtin_scenarios",
    "check_table_file",
    "checksum",
    "claimed",
    "contact_sheet",
    "every_change",
    "executor",
    "find_keys",
    "first_problem",
    "frame_grid",
    "generate",
    "hub_call",
    "is_dark",
    "is_desktop_litter",
    "json_schema",
    "list_images",
    "load_scenario",
    "loose_name",
    "match_names",
    "open_dataset",
    "open_image",
    "plain_name",
    "progress",
    "publish",
    "read_document",
    "read_grid",
    "read_numpy_file",
    "render",
    "sample_rows",
    "suggestion",
    "unpacked_size",
    "write_added_labels",
    "write_text",
    "yaml_text",
]
