skyfold_sources += files(
  'account.c', 'axis.c', 'beam.c', 'budget.c', 'field.c', 'header.c', 'image.c', 'imager.c', 'load.c', 'model.c',
  'model_file.c', 'names.c', 'predict.c', 'products.c', 'sky.c', 'slot.c', 'store.c', 'transfer.c',
)
