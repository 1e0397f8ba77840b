if not get_option('python').disabled()
  python = import('python').find_installation(get_option('python_program'), pure: false,
    required: get_option('python'))
  if python.found() and python.dependency(required: get_option('python')).found()
    subdir('skyfold')
  endif
endif
