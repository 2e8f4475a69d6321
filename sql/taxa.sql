-- One row per class of BirdNET V2.4 and custom label, with its current names. Lumped classes share theirs.
-- scientific_name: BirdNET V2.4's scientific name, or the custom label. All relations identify a species by it.
-- common_name: BirdNET V2.4's English name, or the custom label.
-- is_split: Whether the class is known to cover several species today. Its current names then stand for all of them.
SELECT scientific_name, common_name, current_scientific_name, current_common_name, is_split::BOOLEAN AS is_split
FROM inputs.taxa
