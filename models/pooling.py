"""One species and confidence for each sound, from the classifications at its microphones."""

import polars as pl

CLEAR_WITHIN_DB = 3.0
# The duration term ranks a whole call above a fragment with the same SNR.
STRENGTH_DB = pl.col("snr_db") + 10 * (pl.col("end_s") - pl.col("start_s")).clip(0.01).log10()


def pool_names(members: pl.DataFrame, names: pl.DataFrame) -> pl.DataFrame:
    """Return (sound, scientific_name, call_type, confidence) for `members` (sound, microphone, event_id, strength_db).

    Microphones record the same bird, so their confidences are averaged, weighted by amplitude, and never added. Those
    within CLEAR_WITHIN_DB of the strongest are always included. Weaker ones are included only if they raise the mean,
    because a faint copy that cannot be classified is no evidence against a clear one.
    """
    is_single = pl.col("sound").is_unique()
    single = members.filter(is_single).join(names.filter(rank=1), on="event_id")
    pooled = _average_confidences(members.filter(~is_single), names)
    return pl.concat([pooled, single.select(pooled.columns).cast({"confidence": pl.Float32})])


def _average_confidences(members: pl.DataFrame, names: pl.DataFrame) -> pl.DataFrame:
    below_db = pl.col("strength_db").max().over("sound") - pl.col("strength_db")
    weight = pl.col("weight")
    observations = (
        members.sort("sound", "strength_db", "event_id", descending=[False, True, False])
        .unique(["sound", "microphone"], keep="first", maintain_order=True)
        .with_columns(weight=10 ** (-below_db / 20), is_clear=below_db <= CLEAR_WITHIN_DB)
        .with_columns(divisor=pl.max_horizontal(weight.cum_sum(), (weight * pl.col("is_clear")).sum()).over("sound"))
    )
    votes = (
        observations.join(names.sort("rank"), on="event_id", maintain_order="left_right")
        .unique(["event_id", "scientific_name"], keep="first", maintain_order=True)
        .with_columns(vote=weight * pl.col("confidence"))
        .with_columns(mean=pl.col("vote").cum_sum().over("sound", "scientific_name") / pl.col("divisor"))
    )
    return (
        votes.group_by("sound", "scientific_name")
        .agg(pl.col("call_type").first(), pl.col("rank").first(), confidence=pl.col("mean").max().cast(pl.Float32))
        .sort("sound", "confidence", "rank", "scientific_name", descending=[False, True, False, False])
        .unique("sound", keep="first", maintain_order=True)
        .drop("rank")
    )
