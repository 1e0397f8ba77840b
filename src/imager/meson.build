skyfold_sources += files(
  'agreement.c', 'announce.c', 'bands.c', 'beam.c', 'block_weights.c', 'cache.c', 'channel_set.c', 'chunk.c', 'cube.c',
  'field.c', 'files.c', 'header.c', 'imager.c', 'major.c', 'model.c', 'model_file.c', 'model_search.c', 'observation.c',
  'parts.c', 'predict.c', 'products.c', 'sky.c', 'swaths.c', 'tally.c', 'weighting.c',
)
subdir('sources')
