skyfold_sources += files(
  'agreement.c', 'announce.c', 'bands.c', 'beam.c', 'block_weights.c', 'cache.c', 'channel_set.c', 'chunk.c', 'cube.c',
  'editions.c', 'field.c', 'files.c', 'header.c', 'imager.c', 'images.c', 'major.c', 'model.c', 'model_file.c',
  'model_search.c', 'observation.c', 'parts.c', 'predict.c', 'products.c', 'sky.c', 'source_files.c', 'swaths.c',
  'tally.c', 'weighting.c',
)
subdir('facets')
subdir('sources')
