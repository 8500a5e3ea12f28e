"""`edgecap pull`: a bundle around a pretrained tagger. docs/using/taggers.md describes it."""
