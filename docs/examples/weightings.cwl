cwlVersion: v1.2
class: Workflow
label: Simulate an observation, and image it with several weightings

requirements:
  ScatterFeatureRequirement: {}

inputs:
  weights:
    type: string[]
    default: [natural, uniform, "briggs:0"]
  names:
    doc: One for each weighting
    type: string[]
    default: [natural, uniform, robust]
  size: {type: int, default: 512}
  ranks: {type: int, default: 0}

steps:
  simulate:
    run:
      class: CommandLineTool
      baseCommand: [skyfold, simulate, radio, field.uvfits]
      inputs: []
      outputs:
        observation:
          type: File
          outputBinding: {glob: field.uvfits}
    in: []
    out: [observation]
  image:
    run: image.cwl
    scatter: [weight, name]
    scatterMethod: dotproduct
    in:
      observation: simulate/observation
      weight: weights
      name: names
      size: size
      scale: {default: 2asec}
      ranks: ranks
    out: [dirty, preview, report]

outputs:
  images: {type: "File[]", outputSource: image/dirty}
  previews: {type: "File[]", outputSource: image/preview}
  reports: {type: "File[]", outputSource: image/report}
