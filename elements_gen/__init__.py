"""Images whose concepts are known exactly: scenarios, scenes, pixels, label errors, dataset folders and the Hub."""

from .common.errors import ElementsError, SettingError, suggestion
from .common.fields import Strict, Word
from .common.files import WORK, atomically, checksum, is_desktop_litter, output_folder, write_text
from .common.images import as_seen, list_images, open_image
from .common.rng import Stream
from .common.workers import executor, progress
from .common.yaml_files import Document, first_problem, read_document
from .common.yaml_writing import yaml_text
from .concepts.vocabulary import GROUPS, Vocabulary
from .dataset.added_labels import write_added_labels
from .dataset.class_shares import class_shares, describe_classes
from .dataset.drawn_reader import DrawnDataset
from .dataset.fetching import DataSource, open_dataset
from .dataset.generation import generate
from .dataset.hub import hub_call
from .dataset.hub_failures import hub_failure_kind
from .dataset.ingested_reader import IngestedDataset
from .dataset.on_demand import SceneDataset
from .dataset.preview import captions, contact_sheet, sample_rows
from .dataset.publishing import publish
from .dataset.reader import Dataset
from .dataset.row_dataset import LabelSpace, RowDataset
from .dataset.row_ids import Part, RowId
from .ingesting.ingestion import ingest
from .labels.class_rules import ClassRule, NearestRow
from .labels.label_errors import LabelSet
from .labels.table_errors import TableLabelSet, table_labels
from .rendering.rendering import RENDERER_VERSION, Painting, render
from .scenario.editor_schema import json_schema
from .scenario.loading import ScenarioSource, builtin_scenarios, load_scenario
from .scenario.resolved import DomainSettings, ScenarioSettings
from .scenario.scenario import Scenario
from .scenes.counterfactuals import every_change
from .scenes.nuisances import NUISANCES
from .scenes.sampling import Sampler
from .scenes.scenes import Scenes
from .settings.domains import NAME_PATTERN, Domain, Name
from .tables.arrays import array_grid, read_numpy_file
from .tables.grid import Column, Grid
from .tables.keys import find_keys
from .tables.limits import MAX_COLUMNS, unpacked_size
from .tables.names import loose_name, match_names, plain_name
from .tables.reading import check_table_file, frame_grid, read_grid

__all__ = [
    "GROUPS",
    "MAX_COLUMNS",
    "NAME_PATTERN",
    "NUISANCES",
    "RENDERER_VERSION",
    "WORK",
    "ClassRule",
    "Column",
    "DataSource",
    "Dataset",
    "Document",
    "Domain",
    "DomainSettings",
    "DrawnDataset",
    "ElementsError",
    "Grid",
    "IngestedDataset",
    "LabelSet",
    "LabelSpace",
    "Name",
    "NearestRow",
    "Painting",
    "Part",
    "RowDataset",
    "RowId",
    "Sampler",
    "Scenario",
    "ScenarioSettings",
    "ScenarioSource",
    "SceneDataset",
    "Scenes",
    "SettingError",
    "Stream",
    "Strict",
    "TableLabelSet",
    "Vocabulary",
    "Word",
    "array_grid",
    "as_seen",
    "atomically",
    "builtin_scenarios",
    "captions",
    "check_table_file",
    "checksum",
    "class_shares",
    "contact_sheet",
    "describe_classes",
    "every_change",
    "executor",
    "find_keys",
    "first_problem",
    "frame_grid",
    "generate",
    "hub_call",
    "hub_failure_kind",
    "ingest",
    "is_desktop_litter",
    "json_schema",
    "list_images",
    "load_scenario",
    "loose_name",
    "match_names",
    "open_dataset",
    "open_image",
    "output_folder",
    "plain_name",
    "progress",
    "publish",
    "read_document",
    "read_grid",
    "read_numpy_file",
    "render",
    "sample_rows",
    "suggestion",
    "table_labels",
    "unpacked_size",
    "write_added_labels",
    "write_text",
    "yaml_text",
]
