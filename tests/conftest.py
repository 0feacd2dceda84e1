from covaria.executors.progress import CompileNotice

# Otherwise whichever test first meets an empty cache would find the notice in its output.
CompileNotice.told = True
