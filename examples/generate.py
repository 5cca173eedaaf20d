"""Draw pictures, see where the words acted, swap one word, and move between prompts."""

from crdcgan import CRDCGANPipeline

pipe = CRDCGANPipeline.from_pretrained("birds")

pipe(["a red bird", "a small brown bird with a white belly"], k=5, seed=0).save("pictures")
pipe.attention("a yellow bird with a black head and grey wings").sheet().save("attention.png")
pipe.swap("a red bird with black wings", "red", ["yellow", "blue", "white"]).save("swap.png")
pipe.interpolate(["a red bird", "a blue bird", "a yellow bird"], frames=12).save("colours.gif")
