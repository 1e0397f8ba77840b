python.install_sources('sitecustomize.py', subdir: 'skyfold/wgridder/_startup')
python_package += fs.copyfile('sitecustomize.py')
