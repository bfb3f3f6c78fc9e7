"""The config, and the settings of the method. docs/settings.md is generated from these classes."""

from typing import Annotated, Any, Literal, Self
from zoneinfo import available_timezones

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from eges.core.choices import Kind, Ranking
from eges.core.config_airflow import Airflow
from eges.core.config_operations import Calendar, Gate, Keep
from eges.core.config_section import Location, Section

DATE = "{date}"  # in a path, any day as YYYY-MM-DD
PAPER: dict[str, dict[str, Any]] = {
    "graph": {"directed": True, "max_steps": 1},
    "walks": {"per_item": 20, "length": 10},
    "samples": {"window": 5, "dynamic_window": False, "subsample": 0},
    "model": {"dim": 160, "smoothing": 0, "id_prior": 0},
    "train": {"epochs": 1, "optimizer": "sgd", "weight_rate": 1},
    "neighbors": {"ranking": "inner_product"},
}


class Source(Section):
    path: Location
    """A file, a folder, a glob, or a pattern with `{date}`."""
    item: str
    """The column of item ids."""
    columns: list[str] | None = None
    """Column names, for delimited files without a header."""
    fields: list[str] = Field([], max_length=64)
    """The columns that describe an item, such as brand and category."""

    @model_validator(mode="after")
    def _names_each_column_once(self) -> Self:
        names = [name.casefold() for name in (self.item, *self.fields)]
        if len(set(names)) < len(names):
            raise ValueError("`fields` must not repeat a column or include the item column")
        return self


class Events(Source):
    """The behaviour log."""

    time: str
    """The column of event times."""
    user: str | None = None
    """The column of user ids. Required unless `session` is set."""
    session: str | None = None
    """A column of session or order ids. It replaces the idle gap in rows that have one."""
    action: str | None = None
    """A column of event types, such as view, cart and buy."""
    dwell: str | None = None
    """A column with the length of each stay."""
    time_format: str | None = None
    """A Spark datetime pattern, such as `dd/MM/yyyy HH:mm`, for times not in ISO or epoch form."""
    timezone: str = "UTC"
    """The zone of naive times and of day boundaries."""
    max_malformed_share: float = Field(0.05, ge=0, le=1)
    """The run stops when more than this share of the rows, and more than ten, are malformed."""

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, zone: str) -> str:
        if zone != "UTC" and zone not in available_timezones():
            raise ValueError(f"{zone!r} is not a time zone; use a name such as 'Europe/Paris'")
        return zone

    @model_validator(mode="after")
    def _groups_events(self) -> Self:
        if not (self.user or self.session):
            raise ValueError("set `user`, `session` or both, so that events can be grouped")
        return self


class Catalog(Source):
    """Side information. Optional: without it the model is BGE."""

    title: str | None = None
    """The column to show beside an id. By default `title` or `name`, if there is one."""
    available: str | None = None
    """A column of true or false, or of stock levels. Unavailable items are nobody's neighbour."""
    identity: list[str] = Field([], max_length=64)
    """Columns whose change between snapshots makes another product, without the old events."""

    @model_validator(mode="after")
    def _can_see_changes(self) -> Self:
        if self.identity and DATE not in self.path:
            raise ValueError("`identity` compares snapshots, so `path` needs a {date} pattern")
        return self

    @model_validator(mode="after")
    def _gives_something(self) -> Self:
        if not (self.fields or self.title or self.available or self.identity):
            raise ValueError("list the columns that describe an item under `fields`")
        return self


class Fields(Section):
    """How the cells of side fields are read. A field not named here is judged by its cells."""

    kinds: dict[str, Kind] = {}
    """`category`, `number` or `text`, as in `{ price = "number", title = "text" }`."""
    separators: dict[str, Annotated[str, Field(min_length=1)]] = {}
    """For cells with several values, as in `{ tags = ";" }`."""
    buckets: int = Field(10, ge=2, le=1000)
    """A number falls into one of this many buckets, each with about as many items."""


class Sessions(Section):
    """How events become sessions. Actions are compared without regard to case."""

    gap_minutes: float = Field(60, gt=0, le=525_600)
    """A longer pause between two events starts a new session."""
    keep_actions: list[str] | None = None
    """The actions to use. By default, all."""
    action_weights: dict[str, Annotated[float, Field(ge=0.001, le=1000)]] = {}
    """Weights other than 1, as in `{ buy = 3 }`. A link takes the mean of its two events'."""
    end_actions: list[str] = []
    """Actions that end their session, whether or not they are kept."""
    purchase_actions: list[str] = ["buy", "order", "purchase"]
    """Actions that count as purchases. All other events count as clicks."""
    min_dwell: NonNegativeFloat = 1
    """Clicks with a shorter stay are dropped. In the unit of `events.dwell`; the paper's is 1 s."""


class Graph(Section):
    """How sessions become the item graph."""

    window_days: int = Field(90, ge=1, le=36_500)
    """The days of events to use, ending with the run's day."""
    min_count: PositiveInt = 1
    """Items with fewer events stay out of the graph and are treated as cold."""
    max_user_clicks: PositiveInt = 3500
    """Users with more clicks in 90 days are dropped."""
    max_user_purchases: PositiveInt = 999
    """Users with more purchases in 90 days are dropped."""
    blocked_items: list[str] = []
    """Ids that are left out of the graph and of every published table."""
    directed: bool = False
    """Whether an edge runs only from the earlier item to the later, as in the paper."""
    max_steps: int = Field(5, ge=1, le=50)
    """Items up to this many steps apart are linked, with weight 1/distance. The paper uses 1."""
    holdout_share: float = Field(0.05, ge=0, le=0.5)
    """The share of the events to hold out of training, as whole sessions of the newest days."""


class Walks(Section):
    """Weighted random walks."""

    per_item: int = Field(10, ge=1, le=100_000)
    """Walks that start at each item, in each epoch."""
    length: int = Field(20, ge=2, le=10_000)
    """Items in a walk. A walk stops early at an item with no outgoing edge."""
    p: float = Field(1, ge=0.05, le=20)
    """node2vec's p: a step straight back has its weight divided by this."""
    q: float = Field(1, ge=0.05, le=20)
    """node2vec's q: so has a step to an item with no edge from the previous one."""


class Samples(Section):
    """How walks become (target + side information, context, label) samples."""

    window: int = Field(2, ge=1, le=50)
    """The furthest context."""
    dynamic_window: bool = True
    """Whether each target draws its own reach, from 1 to `window`, as in word2vec."""
    negatives: int = Field(5, ge=1, le=200)
    """Negatives for each positive."""
    negative_exponent: float = Field(0.75, ge=-1, le=2)
    """Negatives are drawn in proportion to frequency raised to this power."""
    subsample: float = Field(1e-3, ge=0, le=1)
    """Items above this share of the walks are thinned, as in word2vec. 0 keeps all."""


class Model(Section):
    """What is fitted."""

    preset: Literal["paper"] | None = None
    """`paper` changes the defaults to the method and settings of Wang et al."""
    kind: Literal["eges", "ges", "bge"] = "eges"
    """`bge` uses ids alone, `ges` averages id and fields, and `eges` weights them for each item."""
    dim: int = Field(128, ge=2, le=4096)
    """The length of a vector."""
    id_prior: float = Field(-0.5, ge=-10, le=10)
    """Where EGES starts the logit of each item's own vector. Its fields' start at 0."""
    smoothing: int | None = Field(None, ge=0, le=100)
    """Steps of averaging over the graph. 0 publishes the vectors as trained. By default, fitted."""


class Train(Section):
    """How it is fitted."""

    epochs: int | None = Field(None, ge=1, le=1000)
    """Passes, each over a fresh draw of walks and samples. By default 1 to 4, by graph size."""
    early_stop: bool | None = None
    """Whether to stop once validation clearly worsens. By default yes, unless `epochs` is set."""
    optimizer: Literal["adagrad", "sgd"] = "adagrad"
    """Both touch only the rows that a step reads."""
    learning_rate: PositiveFloat | None = None
    """The first rate; it falls linearly to zero. By default 0.15, `sgd` 0.025; half for BGE."""
    weight_rate: NonNegativeFloat = 0.05
    """The rate of EGES's per-item weights, relative to that. Low keeps them near the prior."""
    batch_tiles: int | None = Field(None, ge=1, le=65_536)
    """Tiles in a step. By default 128, or 2,048 on a GPU, and fewer for a small job."""
    require_gpu: bool = False
    """Whether a missing GPU is an error."""
    warm_start: bool = False
    """Whether to start from the last accepted version of an earlier day, matched by id."""
    checkpoint_minutes: NonNegativeFloat = 10
    """How often to save the state that a retry resumes from."""


class Neighbors(Section):
    """The published lists."""

    count: int = Field(50, ge=1, le=1000)
    """Neighbours for each item."""
    ranking: Ranking = "fitted"
    """`fitted` adds popularity, links and shared fields to `cosine`; or `inner_product`."""
    search: Literal["auto", "exact", "ivf", "hnsw", "lsh"] = "auto"
    """`auto` is `exact` up to 50,000 items, and `ivf` above."""
    search_recall: float = Field(0.97, gt=0, le=1)
    """An index searches more widely until it finds this share of the exact neighbours."""


class Evaluate(Section):
    """The evidence in each run."""

    k: int = Field(20, ge=1, le=1000)
    """The length of the lists that Recall, MRR and NDCG judge."""


class Run(Section):
    """What all stages share."""

    warehouse: Location = "warehouse"
    """Where intermediate data and versions are stored. `--warehouse` overrides it."""
    seed: NonNegativeInt = Field(0, lt=2**63)
    """Keys every random draw."""


class Spark(Section):
    """Spark's own settings."""

    master: str = "local[*]"
    """The master that the CLI uses. The DAG takes its master from `connection`."""
    connection: str = "spark_default"
    """The Airflow connection that the DAG submits through."""
    conf: dict[str, str | bool] = {}
    """Spark properties, as in `{ "spark.driver.memory" = "8g" }`."""


class Config(Section):
    events: Events
    catalog: Catalog | None = None
    fields: Fields = Fields()
    sessions: Sessions = Sessions()
    graph: Graph = Graph()
    walks: Walks = Walks()
    samples: Samples = Samples()
    model: Model = Model()
    train: Train = Train()
    neighbors: Neighbors = Neighbors()
    evaluate: Evaluate = Evaluate()
    calendar: Calendar = Calendar()
    gate: Gate = Gate()
    keep: Keep = Keep()
    run: Run = Field(default_factory=Run)
    spark: Spark = Spark()
    airflow: Airflow = Airflow()

    @property
    def field_names(self) -> list[str]:
        """The side fields, in the order in which tables store them."""
        return [*(self.catalog.fields if self.catalog else []), *self.events.fields]

    @model_validator(mode="before")
    @classmethod
    def _applies_the_preset(cls, document: dict[str, Any]) -> dict[str, Any]:
        model = document.get("model")
        if not isinstance(model, dict) or model.get("preset") != "paper":
            return document
        own = {name: document.get(name, {}) for name in PAPER}
        return document | {n: PAPER[n] | v for n, v in own.items() if isinstance(v, dict)}

    @model_validator(mode="after")
    def _knows_each_field(self) -> Self:
        names = self.field_names
        if len(set(names)) < len(names):
            raise ValueError("a field is under both [events] and [catalog]; keep one of them")
        if unknown := sorted({*self.fields.kinds, *self.fields.separators} - {*names}):
            raise ValueError(f"[fields] names {unknown[0]!r}; add it to `catalog.fields` too")
        return self

    @model_validator(mode="after")
    def _actions_have_a_column(self) -> Self:
        rules = self.sessions
        if not self.events.action and (
            rules.keep_actions or rules.action_weights or rules.end_actions
        ):
            raise ValueError("[sessions] names actions, so set `events.action` to their column")
        return self
