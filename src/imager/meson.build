skyfold_sources += files('bands.c', 'block_weights.c', 
  'agreement.c', 'announce.c', 'beam.c', 'cache.c', 'channel_set.c', 'chunk.c', 'cube.c', 'field.c', 'files.c',
  'header.c', 'imager.c', 'major.c', 'model.c', 'model_file.c', 'model_search.c', 'observation.c', 'parts.c',
  'predict.c', 'products.c', 'sky.c', 'tally.c', 'weighting.c',
)
subdir('sources')
