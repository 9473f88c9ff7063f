# Runs a host's hook script in PowerShell, as launch.sh does in sh. That file gives the reasons for each step.
# It keeps to the syntax of Windows PowerShell 5.1, and to ASCII, since that version reads a file as ANSI.
#
# $Here is this folder. $Piped is the payload if the host piped it to our line; otherwise the hook reads our stdin.
# The hook writes straight to our stdout, so PowerShell never decodes or encodes a reply.
param($Here, $Piped, $Agent, $Moment)

$ErrorActionPreference = 'Stop'
$options = @($args)
$onWindows = [Environment]::OSVersion.Platform -eq 'Win32NT'
$Here = [IO.Path]::GetFullPath($Here)

if ($env:CALLIMACHUS_HOME) { $folder = "$env:CALLIMACHUS_HOME/cache" }
elseif ($env:LOCALAPPDATA) { $folder = "$env:LOCALAPPDATA/callimachus/Cache" }
elseif ($env:XDG_CACHE_HOME) { $folder = "$env:XDG_CACHE_HOME/callimachus" }
else { $folder = "$HOME/.cache/callimachus" }
if ($folder -match '^~[/\\]') { $folder = $HOME + $folder.Substring(1) }
$folder = [IO.Path]::GetFullPath($folder)

$scripts = "$Here/$Agent"
if (-not [IO.Directory]::Exists($scripts)) { $scripts = "$Here/claude-code" }
$state = "$folder/launch/" + ($scripts -replace '^.:|\?', '')
$record = "$state/record"
$bytecode = "$folder/launch/bytecode" # Whether the plugin's folder can be written is slow to find out here.

function New-Start($program, $words) {
    $quoted = foreach ($word in $words) { '"' + ($word -replace '(\\*)"', '$1$1\"' -replace '(\\+)$', '$1$1') + '"' }
    $start = [Diagnostics.ProcessStartInfo]::new($program, $quoted -join ' ')
    $start.UseShellExecute = $false
    $start
}

# Run a program to its end, and give its exit status and what it wrote to stderr.
function Invoke-Program($start) {
    $start.RedirectStandardError = $true
    $start.RedirectStandardInput = $null -ne $Piped
    try { $process = [Diagnostics.Process]::Start($start) } catch { return @{ Status = 127; Trouble = "$_" } }
    $trouble = $process.StandardError.ReadToEndAsync()
    if ($null -ne $Piped) {
        $bytes = [Text.Encoding]::UTF8.GetBytes($Piped -join "`n")
        try {
            $process.StandardInput.BaseStream.Write($bytes, 0, $bytes.Length)
            $process.StandardInput.Close()
        } catch { } # It ended without reading, and its status says why.
    }
    $process.WaitForExit()
    @{ Status = $process.ExitCode; Trouble = $trouble.Result }
}

function Test-Newer($minutes, $path) { [IO.File]::GetLastWriteTimeUtc($path) -gt [DateTime]::UtcNow.AddMinutes(-$minutes) }

function Write-Trouble($cause, $detail) {
    $at = [DateTime]::UtcNow.ToString('s') + '.000Z'
    $null = [IO.Directory]::CreateDirectory($folder)
    [IO.File]::AppendAllText("$folder/hooks.log", "$at`t$Agent`t$cause`t$($detail -replace '\s+', ' ')`n")
}

# Once a day at most, print the reply in the folder $kind, if it has one for this host at this moment.
function Send-Notice($kind) {
    $reply = @{ start = "$Here/$kind/$Agent.json"; prompt = "$Here/$kind/$Agent.prompt.json" }[$Moment]
    if (-not [IO.File]::Exists($reply) -or "$env:CALLIMACHUS_DISABLE" -notin '', '0', 'false', 'no') { return }
    $markers = "$folder/told-$kind", ([IO.Path]::GetTempPath() + "callimachus-$([Environment]::UserName)-told-$kind")
    foreach ($marker in $markers) { if (Test-Newer 1440 $marker) { return } }
    foreach ($marker in $markers) {
        try {
            $null = [IO.Directory]::CreateDirectory([IO.Path]::GetDirectoryName($marker))
            [IO.File]::Delete($marker)
            [IO.File]::Open($marker, 'CreateNew').Close()
            break
        } catch { }
    }
    [Console]::Out.Write([IO.File]::ReadAllText($reply))
}

# Answer the event. The result is false if there is no record, or the record no longer holds.
function Invoke-Prepared($words) {
    if (-not [IO.File]::Exists($record)) { return $false }
    $python = [IO.File]::ReadAllText($record).Split("`n")[0]
    $first = '-I', '-S', "-Xpycache_prefix=$bytecode", "$scripts/hook.py", '--prepared', $record, '--for', $Agent
    $status = (Invoke-Program (New-Start $python ($first + $words))).Status
    if ($status -eq 0) { return $true }
    try { [IO.File]::Delete($record) } catch { }
    if ($status -eq 76) { Send-Notice 'cannot-start' }
    $status -eq 76
}

function Find-Uv {
    $candidates = @(Get-Command uv -CommandType Application -ErrorAction Ignore | ForEach-Object { $_.Path })
    if ([IO.File]::Exists("$Here/uv-path")) { $candidates += [IO.File]::ReadAllText("$Here/uv-path").Trim() }
    foreach ($usual in '.local', '.cargo') { $candidates += "$HOME/$usual/bin/uv.exe", "$HOME/$usual/bin/uv" }
    foreach ($candidate in $candidates) { if ([IO.File]::Exists($candidate)) { return $candidate } }
}

function Invoke-Uv($option, $words) {
    $first = 'run', '--quiet', $option, '--no-env-file', '--python', '>=3.11', '--project', $scripts
    $start = New-Start $uv ($first + '--script' + "$scripts/hook.py" + $words)
    if ($env:UV_PYTHON -match '^(.+)[/\\]') { $start.EnvironmentVariables['PATH'] += [IO.Path]::PathSeparator + $Matches[1] }
    foreach ($name in [IO.File]::ReadAllLines("$Here/ignored-variables")) { $start.EnvironmentVariables.Remove($name) }
    $start.EnvironmentVariables['PYTHONPYCACHEPREFIX'] = $bytecode
    Invoke-Program $start
}

function Invoke-Build {
    [IO.File]::WriteAllText("$state/building", "$PID`n")
    try {
        if ((Invoke-Uv '--offline' '--prepare', $record).Status -eq 0) { return }
        [IO.File]::WriteAllText("$state/slow", '')
        $done = Invoke-Uv '--reinstall' '--prepare', $record
        if ($done.Status -eq 0) { return }
        Write-Trouble 'uv failed' $done.Trouble
        [IO.File]::WriteAllText("$state/failed", '')
    } finally {
        [IO.File]::Delete("$state/slow")
        [IO.File]::Delete("$state/building")
    }
}

function Test-Building {
    if (-not (Test-Newer 15 "$state/building")) { return $false }
    try { $builder = [IO.File]::ReadAllText("$state/building").Trim() } catch { $builder = '' } # It is being written.
    -not $builder -or [bool](Get-Process -Id $builder -ErrorAction Ignore)
}

# Start a build unless one is running. The result is false if the cache folder cannot be written.
function Start-Build {
    if (Test-Building) { return $true }
    try {
        $null = [IO.Directory]::CreateDirectory($state)
        if ([IO.File]::Exists("$state/building") -and -not (Test-Building)) { [IO.File]::Delete("$state/building") }
        [IO.File]::Open("$state/building", 'CreateNew').Close()
    } catch { return Test-Building }
    foreach ($name in 'failed', 'slow') { [IO.File]::Delete("$state/$name") }
    $literal = "'" + [Management.Automation.Language.CodeGeneration]::EscapeSingleQuotedStringContent($Here) + "'"
    $line = "& ([scriptblock]::Create([IO.File]::ReadAllText($literal + '/launch.ps1'))) $literal `$null $Agent build"
    $start = New-Start ([Diagnostics.Process]::GetCurrentProcess().MainModule.FileName) '-NoProfile', '-Command', $line
    # It must hold none of the host's streams. On Windows, only a process that the shell starts inherits none.
    if ($onWindows) {
        $start.UseShellExecute = $true
        $start.WindowStyle = 'Hidden'
    } else {
        $start.RedirectStandardInput = $start.RedirectStandardOutput = $start.RedirectStandardError = $true
    }
    $null = [Diagnostics.Process]::Start($start)
    $true
}

function Wait-Build {
    $patient = $Moment -eq 'start' -and -not (Test-Newer 1440 "$folder/told-building")
    $clock = [Diagnostics.Stopwatch]::StartNew()
    $seconds = if ($patient) { 4 } else { 2 }
    while (-not [IO.File]::Exists($record) -and (Test-Building)) {
        if ([IO.File]::Exists("$state/slow") -and -not $patient) { return }
        if ($clock.Elapsed.TotalSeconds -ge $seconds) { return [IO.File]::WriteAllText("$state/slow", '') }
        [Threading.Thread]::Sleep(50)
    }
}

if ($Moment -ne 'build' -and (Invoke-Prepared $options)) { return }

$uv = Find-Uv
if (-not $uv) {
    Send-Notice 'no-uv'
    Write-Trouble 'no uv' 'uv is not installed'
} elseif ($Moment -eq 'build') {
    Invoke-Build
} elseif ($Moment -ne 'start' -and (Test-Newer 5 "$state/failed")) {
    return
} elseif (Start-Build) {
    Wait-Build
    if (Invoke-Prepared (@('--within', '4') + $options)) { return }
    if (Test-Building) { Send-Notice 'building' } else { Send-Notice 'cannot-start' }
} elseif ((Invoke-Uv '--offline' (@('--for', $Agent) + $options)).Status -ne 0) {
    Send-Notice 'cannot-start'
}
