"""The default's trained model: a mixture of pairs that are the same, related or unrelated. See docs/model.md."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, FiniteFloat, model_validator

from erbench.core.base_model import Model
from erbench.core.kernels import Scores
from erbench.model.levels import EQUAL, NEITHER

Shares = Annotated[list[Annotated[float, Field(ge=0, le=1)]], Field(min_length=EQUAL + 1, max_length=EQUAL + 1)]
"""A share for each level of agreement."""
Levels = list[Annotated[int, Field(ge=0, le=NEITHER)]]


class FieldModel(Model):
    """What the model holds of one field, whatever the class of a pair."""

    kind: str
    is_weighed: bool = True
    group: str = ""
    """Agreement in further fields of one group counts for less."""
    is_decisive: bool = False
    """Two records that differ in it and do not match are in conflict, however unlike they are in all else."""
    is_thin: bool = False
    """Agreement in such fields alone can give a record its first partner in a duplicate-free source, but no other."""
    least_chance: Shares
    """That unrelated records reach each level. It is more than random pairs show, since candidates are neighbours."""


class ClassModel(Model):
    """One class of pairs, such as "same" or "twin"."""

    name: str
    is_same: bool
    rate: Annotated[FiniteFloat, Field(gt=0)]
    """How many such records a record has. Among the classes of one entity, only the ratio counts."""
    differs: list[bool]
    """For each field, whether the two agree in it by chance. Then its `agreement` is only a floor."""
    agreement: list[Shares]
    needs: list[Levels]
    """For each field, the levels that show what makes this class. A pair with none of them is seldom in it."""


class Correction(Model):
    """What verdicts on pairs have taught: a logistic regression on the mixture's logit and on each field's level."""

    bias: FiniteFloat
    slope: FiniteFloat
    weights: list[Annotated[list[FiniteFloat], Field(min_length=EQUAL + 1, max_length=EQUAL + 1)]]
    reach: tuple[float, float] | None = None
    """The logits between which it applies. The labels are no evidence about surer pairs."""


class Mixture(Model):
    """For each class of pairs, how common it is and how its pairs agree in each field. It holds no cell."""

    form: Literal["mixture"] = "mixture"
    fields: Annotated[list[FieldModel], Field(min_length=1)]
    classes: Annotated[list[ClassModel], Field(min_length=1)]
    no_difference: FiniteFloat
    """The logarithm of how seldom a pair is in a class whose `needs` it does not meet."""
    hidden_difference: FiniteFloat
    """The same for a pair that meets them only by a missing value."""
    further_fields: Annotated[float, Field(ge=0, le=1)]
    """The share of their evidence that the fields of a group add to its strongest."""
    overcount: Annotated[FiniteFloat, Field(gt=0)]
    """In free text, how many times over a record's neighbours estimate its look-alikes."""
    discount: Annotated[float, Field(ge=0, le=1)] = 0
    """How far each round takes a record's matches out of its look-alikes. Only a model of format 2 has any."""
    correction: Correction | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        """A kernel trusts these lengths, and a file may be anyone's."""
        lists = [each for relation in self.classes for each in (relation.differs, relation.agreement, relation.needs)]
        lists += [self.correction.weights] if self.correction else []
        if any(len(each) != len(self.fields) for each in lists):
            raise ValueError("its lists differ in length.")
        if not self.classes[0].is_same or any(self.classes[0].differs):
            raise ValueError("its first class is not that of plain duplicates.")
        return self

    @property
    def width(self) -> int:
        """The number of features that the model expects."""
        return 2 * len(self.fields)

    @property
    def agreement(self) -> Scores:
        """The shares by class, field and level."""
        return np.array([relation.agreement for relation in self.classes])
