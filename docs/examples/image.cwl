cwlVersion: v1.2
class: CommandLineTool
label: Make a dirty image with Skyfold

$namespaces:
  cwltool: http://commonwl.org/cwltool#

# cwltool starts this many ranks if it is given --enable-ext; without that, the step is one process.
hints:
  cwltool:MPIRequirement:
    processes: $(inputs.ranks)

baseCommand: [skyfold, image]
arguments: [--psf, --preview, --report, $(inputs.name).json]

inputs:
  observation:
    doc: A UVFITS file, a Measurement Set or a binMS folder
    type: [File, Directory]
    inputBinding: {position: 1}
  name:
    doc: What the names of the outputs begin with
    type: string
    default: skyfold
    inputBinding: {prefix: --name}
  size:
    doc: Pixels a side; chosen from the data if left out
    type: int?
    inputBinding: {prefix: --size}
  scale:
    doc: A pixel, such as 2asec; chosen from the data if left out
    type: string?
    inputBinding: {prefix: --scale}
  weight:
    doc: natural, uniform or briggs:R
    type: string?
    inputBinding: {prefix: --weight}
  subtract:
    doc: A model whose visibilities are taken away first
    type: File?
    inputBinding: {prefix: --subtract}
  ranks:
    type: int
    default: 0

outputs:
  dirty:
    type: File
    outputBinding: {glob: "*-dirty.fits"}
  psf:
    type: File
    outputBinding: {glob: "*-psf.fits"}
  preview:
    type: File
    outputBinding: {glob: "*-dirty.png"}
  report:
    type: File
    outputBinding: {glob: "*.json"}
