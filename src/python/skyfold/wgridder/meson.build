foreach name : ['__init__.py', '__main__.py', '_calls.py', 'experimental.py']
  python.install_sources(name, subdir: 'skyfold/wgridder')
  python_package += fs.copyfile(name)
endforeach
subdir('_startup')
